"""The card's figures."""
