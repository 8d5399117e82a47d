cmake_minimum_required(VERSION 3.16)
project(psd_perception)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(shape_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Scene.msg
  msg/SceneObject.msg
  srv/FindObject.srv
  srv/SaveMap.srv
  DEPENDENCIES geometry_msgs shape_msgs std_msgs
)

# rosidl has already installed a Python package of this name, and a second
# ament_python_install_package would clash with it. The modules go in beside its msg/.
install(DIRECTORY psd_perception/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN "*.pyc" EXCLUDE
  PATTERN "__pycache__" EXCLUDE
)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME}
  PATTERN "*.pyc" EXCLUDE
  PATTERN "__pycache__" EXCLUDE
)
file(GLOB executables bin/launch_helper bin/*_node examples/*.py)
install(PROGRAMS ${executables} DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS bin/psd DESTINATION bin)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  # Run from test/, where the source folder cannot shadow the installed package.
  ament_add_pytest_test(pytest test WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/test TIMEOUT 3600)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
