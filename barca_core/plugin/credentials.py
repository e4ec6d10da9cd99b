"""What a plugin needs in order to find credentials, and to keep them out of hashes."""

from barca_core.project.credentials import is_credential, read_dotenv, without_url_password

__all__ = ["IF_A_CREDENTIAL", "is_credential", "read_dotenv", "without_url_password"]

# For the end of a reason to run again.
IF_A_CREDENTIAL = " (if it is only a credential, read it with barca.secret; `barca accept` keeps the old results)"
