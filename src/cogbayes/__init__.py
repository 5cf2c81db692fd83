"""Marginal likelihoods and Bayes factors with honest errors.

Import the part that you need, as in ``from cogbayes import datasets, evidence``.
"""
