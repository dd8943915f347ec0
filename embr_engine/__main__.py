from embr_engine.cli.main import main

main()
