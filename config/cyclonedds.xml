<?xml version="1.0" encoding="UTF-8"?>
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <!-- As large as a first transmission. -->
      <MaxRexmitMessageSize>14720B</MaxRexmitMessageSize>
    </General>
    <Internal>
      <!-- By default 1 MB, which one image overflows. The kernel grants up to net.core.rmem_max. -->
      <SocketReceiveBufferSize max="64MiB"/>
      <!-- What still overflows must be sent again before newer frames replace it. -->
      <NackDelay>5ms</NackDelay>
      <MaxQueuedRexmitBytes>4MiB</MaxQueuedRexmitBytes>
      <MaxQueuedRexmitMessages>2000</MaxQueuedRexmitMessages>
    </Internal>
  </Domain>
</CycloneDDS>
