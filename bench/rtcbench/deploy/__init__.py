"""From Quadlet units to an update, and that onto a target. The target's rt-update does the rest."""
