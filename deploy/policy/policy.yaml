# The policy of the Compose deployment. The replicas pick up a change without a restart.
version: 1
mode: fix
