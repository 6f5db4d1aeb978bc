"""Write a card's folder from a catalog: its README, figures, metadata and explorer."""
