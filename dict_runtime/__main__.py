from dict_runtime._cli import main

raise SystemExit(main())
