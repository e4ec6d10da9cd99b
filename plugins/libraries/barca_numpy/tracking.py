"""What numpy reads for itself. The files that it opens are seen without help."""

from barca_core.plugin.tracking import LibraryTracking

TRACKING = LibraryTracking(own_variables=("NPY_",), imports_quietly=True)
