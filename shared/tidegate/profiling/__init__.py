"""What a dataset holds, and the steps that would clean it.

`profile.profile` and `suggest.suggest` read a dataset, and give the results of `model`. Those hold cells, so
they leave a site only if the connection allows previews.
"""
