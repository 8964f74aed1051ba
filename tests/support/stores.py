"""Key stores, trust stores and properties files, as Java and librdkafka clients have them."""

import re
import subprocess

STORE_PASSWORD = "store-s3cret"
KEY_PASSWORD = "key-s3cret"


def run_openssl(*arguments):
    return subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def run_keytool(*arguments):
    subprocess.run(["keytool", "-J-XX:TieredStopAtLevel=1", *map(str, arguments), "-noprompt"], check=True,
                   capture_output=True, timeout=120)


def make_key_store(pem_path, *flags):
    """`pem_path` has a key and its certificate."""
    path = pem_path.with_suffix(".p12")
    run_openssl("pkcs12", "-export", "-in", pem_path, "-out", path, "-passout", f"pass:{STORE_PASSWORD}", *flags)
    return path


def make_trust_store(authority):
    return make_key_store(authority.certificate, "-nokeys")


def encrypt_key(pem_path):
    return run_openssl("pkcs8", "-topk8", "-in", pem_path, "-passout", f"pass:{KEY_PASSWORD}")


def read_pem_block(pem_path, label):
    return re.search(f"-----BEGIN {label}-----.*?-----END {label}-----", pem_path.read_text(), re.DOTALL)[0]


def format_continued_value(text):
    return " \\\n    ".join(text.splitlines())


def format_jaas_config(module, **options):
    """`module` is Plain or Scram."""
    assignments = "".join(f' \\\n    {name}="{value}"' for name, value in options.items())
    return f"org.apache.kafka.common.security.{module.lower()}.{module}LoginModule required{assignments};"


def write_properties(path, properties):
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path
