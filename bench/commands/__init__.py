"""One module per command.

`DATASET_NAMES` lists the datasets that it runs on by default, and `measure_figures` yields the figures for one.
"""
