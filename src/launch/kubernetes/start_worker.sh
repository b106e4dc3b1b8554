# shellcheck shell=sh disable=SC2154,SC2016
# Runs sshd. Sessions start with an empty environment, so each one restores the container's.
(umask 077; export -p >"$run/environment")
mkdir -p /run/sshd 2>/dev/null || true
exec "$(command -v sshd || echo /usr/sbin/sshd)" -De -f /dev/null -h "$run/key" \
	-p "$LINERATE_SSH_PORT" -o "AuthorizedKeysFile=$public_key" -o StrictModes=no \
	-o AuthenticationMethods=publickey -o PidFile=none \
	-o "ForceCommand=. $run/environment; "'eval "$SSH_ORIGINAL_COMMAND"'
