podsim_library(engine)
target_link_libraries(podsim_engine PUBLIC fmt::fmt protobuf::libprotobuf PRIVATE Boost::headers)
