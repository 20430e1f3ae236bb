"""From results files to one page, with its tables and figures.

`evidence` pools the files, `comparison` tests them and `verdict` says the outcome. `overview` and
`detail` turn that into the `exhibits` that `document` lays out.
"""
