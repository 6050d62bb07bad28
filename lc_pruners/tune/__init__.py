"""Scripts as trials: what `lc-pruners tune` does.

`settings` says what is searched, from `space`, `command` and perhaps a `sweep` file. A `search`
opens the study (`storage`, `resume`) and starts a `worker` for each share of the `devices`. Each
takes its next trial from the `agenda` and runs it (`trial`, `script_run`, `process`), reading its
`reports`. At the end, `handover` finds the winner's command and files.
"""
