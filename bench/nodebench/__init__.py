"""Measures cristat beside its peers on a lab node. Started by bench/run."""
