"""Reads users' files and DataFrames into ids, typed columns and relations.

There are two ways in: `for_training` decides what each column is, and `for_model` reads later tables as a trained
model's own were read. Both lead to a `TableDataset`, the second through `from_parsed`.
docs/reference/data-formats.md has the rules.
"""
