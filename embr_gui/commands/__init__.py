"""What menu items do, once dialogs have done the asking."""
