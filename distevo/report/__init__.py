"""From results files to one page, with its tables and figures.

`pooling` joins the files, `comparison` tests the methods and `verdict` words the outcome.
`overview` and `detail` turn that into the `elements` that `document` lays out. The output of
`distevo fit` opens with `one_model` and its `held_out` results.
"""
