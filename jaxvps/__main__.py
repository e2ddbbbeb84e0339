from jaxvps.cli.main import main

raise SystemExit(main())
