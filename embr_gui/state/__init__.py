"""What is open, how it changes and how it is kept. No widgets here."""
