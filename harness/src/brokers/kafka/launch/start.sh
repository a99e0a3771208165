# Starts Kafka from the jars in CLASSPATH, with server.conf and its data in the current folder.
set -e
# The quick compiler and the serial collector cost least on a small machine, and most runs are short.
set -- "${JAVA:-java}" -Xms128m -Xmx512m -Xss512k -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData \
  -XX:+ExitOnOutOfMemoryError -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote \
  "-Djava.io.tmpdir=$PWD" -Djava.net.preferIPv4Stack=true -Dlog4j2.level=WARN \
  -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.showDateTime=true
if [ ! -f data/meta.properties ]; then
  "$@" kafka.tools.StorageTool format --config server.conf --cluster-id YWNraWQtdGVzdC1rYWZrYQ
fi
exec "$@" kafka.Kafka server.conf
