cmake_minimum_required(VERSION 3.16)
project(send_twice LANGUAGES CXX)

find_package(pinpool 0.2 REQUIRED)

add_executable(send_twice send_twice.cpp)
target_compile_features(send_twice PRIVATE cxx_std_17)
target_link_libraries(send_twice PRIVATE pinpool::pinpool)
