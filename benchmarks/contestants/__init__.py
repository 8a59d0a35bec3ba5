"""Each job done by olconv and by its peers. A module's name says what it needs installed."""
