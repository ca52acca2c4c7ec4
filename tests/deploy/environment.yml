# The programs that check docker/. `./dev test deploy` installs them into .env/deploy.
# conda-forge has no HAProxy, so that one comes from the system.
name: tensift-deploy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - docker-compose
  - etcd
  - kubernetes-client
  - kubernetes-server
  - prometheus
