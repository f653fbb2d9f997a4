image: example.com/standin:1
replicas: 1
installCRDs: false
