"""A cluster's life, played on real nodes, and cristat's answers compared with what really happened.

truth.py holds what happened, stage.py makes it happen, plot.py chooses it, and audit.py compares.
"""
