"""An OpenID provider on loopback."""

import time

from joserfc import jwt
from joserfc.jwk import ECKey

from tests.support.upstream import ScriptedUpstream

USER = "ana@corp.example"


def new_key(key_id):
    return ECKey.generate_key("P-256", {"kid": key_id})


class LocalIssuer(ScriptedUpstream):
    """It signs with the last of `keys`. `discovery` overrides fields of its discovery document."""

    def reset(self):
        super().reset()
        self.keys, self.discovery, self.away = [new_key("first")], {}, False
        self.script = self._answer

    def _answer(self, peer):
        if self.away:
            peer.reply(b"", 503)
        elif peer.path == "/.well-known/openid-configuration":
            peer.reply({"issuer": self.url, "jwks_uri": f"{self.url}/keys?v=2", **self.discovery})
        else:
            published = [key.as_dict(private=False) for key in self.keys]
            peer.reply({"keys": [{"kty": "unheard-of"}, {"kty": "RSA"}, None, *published]})

    @property
    def settings(self):
        return {"oidc": {"issuer": self.url, "audience": "toolmend"}}

    def token(self, key=None, algorithm="ES256", header=None, **claims):
        """A claim that is None is left out."""
        key = key or self.keys[-1]
        usual = {"iss": self.url, "aud": "toolmend", "exp": int(time.time()) + 600}
        claims = usual | {"email": USER, "groups": ["data-eng"]} | claims
        header = {"alg": algorithm, **({"kid": key.kid} if header is None else header)}
        given = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(header, given, key, algorithms=[algorithm])
