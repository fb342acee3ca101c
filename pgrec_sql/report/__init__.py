"""`pgrec report`: one self-contained HTML page for a model. The queries compute it, and the template renders it."""
