# For rtcontainers-bake-native.
BBCLASSEXTEND:append:rtcontainers = " native"
