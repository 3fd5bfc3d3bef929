"""Finds the rows that describe one thing, without labels.

There are three parts, which `groups` and `links` put together:

- `model.fit` learns from a table how its duplicates differ, and how alike its strangers get.
- `index.Index` finds each row's nearest neighbours.
- `levels.compare` says how alike two rows are in each column, and `Model.score` makes a probability of that.

Only `criteria` is light enough to import while planning.
"""
