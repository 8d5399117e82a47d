# Keeps DDS on loopback and in a domain of its own, away from any robot on the network.
export ROS_LOCALHOST_ONLY=1 ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST ROS_DOMAIN_ID=$((30 + $$ % 70))
unset ROS_STATIC_PEERS ROS_DISCOVERY_SERVER FASTRTPS_DEFAULT_PROFILES_FILE FASTDDS_DEFAULT_PROFILES_FILE CYCLONEDDS_URI
# Humble knows only the first variable, and later releases call it deprecated.
[[ ${ROS_DISTRO:-} == humble ]] || unset ROS_LOCALHOST_ONLY
