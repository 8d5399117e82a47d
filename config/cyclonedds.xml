<?xml version="1.0" encoding="UTF-8"?>
<!-- Cyclone DDS asks for a socket buffer of 1 MB, which one image overflows. The kernel grants up to net.core.rmem_max. -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <Internal>
      <SocketReceiveBufferSize max="64MiB"/>
    </Internal>
  </Domain>
</CycloneDDS>
