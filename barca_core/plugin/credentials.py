"""What a kind of dependency needs in order to keep credentials out of hashes."""

from barca_core.project.credentials import is_credential, without_url_password

__all__ = ["IF_A_CREDENTIAL", "is_credential", "without_url_password"]

# For the end of a reason to run again.
IF_A_CREDENTIAL = " (if it is only a credential, read it with barca.secret; `barca accept` keeps the old results)"
