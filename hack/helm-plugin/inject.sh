#!/bin/sh
# Helm 4 discards a post-renderer's standard error, even when it fails. So that goes to the terminal, if there is one.
if (true >/dev/tty) 2>/dev/null; then
	exec 2>/dev/tty
fi
exec slipway inject --installer=helm "$@"
