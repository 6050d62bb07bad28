"""What a training script prints, as a curve.

`terminal` cuts the bytes into lines, and `fields` and `tables` find the named numbers in each.
`output` files those under `series`. `choice` picks the series that a metric means, and `reports`
says which of its numbers are reports. If there is no one answer, `listing` names those that work.
"""
