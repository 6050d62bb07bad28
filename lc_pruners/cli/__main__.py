from lc_pruners.cli import main

raise SystemExit(main())
