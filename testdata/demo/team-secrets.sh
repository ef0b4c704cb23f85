#!/bin/sh
# Prints the variables of the vault that KeyVault.ref names. Files in vaults/
# stand in for a secret service.
set -eu
vault=$(tr -d '[:space:]' <KeyVault.ref)

# The file only selects: which vaults a repository may use is decided here.
case $vault in
*[!a-z0-9-]*)
	echo "KeyVault.ref must hold one vault name, such as kv-$BASE_REPO_NAME." >&2
	exit 1
	;;
"kv-$BASE_REPO_NAME") ;;
*)
	echo "KeyVault.ref names $vault, but this repository's vault is kv-$BASE_REPO_NAME." >&2
	exit 1
	;;
esac
cat "$PLATFORM/vaults/$vault.env"
