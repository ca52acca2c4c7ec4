"""Throwaway certificates, made with the toolchain's openssl."""

import subprocess


def issue(folder, name, authority=None):
    """Writes NAME.pem and NAME.key, and returns their paths.

    With the name of an authority in the same folder, it signs a certificate for loopback. Without,
    the result is an authority.
    """
    cert, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-noenc", "-days", "2", "-subj", f"/CN={name}"]
    command += [
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-out",
        cert,
        "-keyout",
        key,
    ]
    if authority:
        command += ["-CA", folder / f"{authority}.pem", "-CAkey", folder / f"{authority}.key"]
        command += ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key
