"""Compounding: each frame averaged with its neighbours, as far as they show the same tissue."""
