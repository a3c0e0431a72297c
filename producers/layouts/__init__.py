"""What each kind of source looks like. A layout turns files into `Table`s."""
