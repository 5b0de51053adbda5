from django.conf import settings
from django.db import models


class SignInAttempt(models.Model):
    """One counted try at a form that checks a password or needs no sign-in."""

    door = models.CharField(max_length=20)
    # A keyed hash, since people type passwords where the name belongs.
    name = models.CharField(max_length=64, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    ends_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"{self.door} from {self.address}"


class Identity(models.Model):
    """Who an account is at an OpenID Connect provider."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identities")
    issuer = models.TextField()
    subject = models.CharField(max_length=255)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_account_of_an_identity"),
            models.UniqueConstraint(fields=["issuer", "user"], name="one_identity_at_a_provider"),
        ]

    def __str__(self) -> str:
        return f"{self.user} at {self.issuer}"


class VouchedEmail(models.Model):
    """An address that an operator gave an account. `User.email` proves nothing, since its holder can type any."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    email = models.EmailField(unique=True)

    def __str__(self) -> str:
        return self.email
