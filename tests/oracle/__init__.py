"""The expected answers in plain Python: docs/formulas.md, one module and one subclass for each stage."""

from oracle.evaluation import Evaluation


class Oracle(Evaluation):
    """All stages, on a list of source rows."""
