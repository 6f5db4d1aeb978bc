"""The steps. Each is declared once, and the plan, the assets and the catalog follow from that."""
