import sys

from embr_gui.launch import main

sys.exit(main())
