"""What the detector would learn from a recording, how sharp it would be, and what to set.

`gathering` keeps each asset's healthy rows, and a sample of them. `study` gives the rows to the detector in `learning`,
and examines the sample by way of `sensors`, `structure`, `curves` and `coverage`. `wording` and `advice` say what was
found and what to set; `text` and `page` lay that out. Nothing rests on what a tag is called.
"""
