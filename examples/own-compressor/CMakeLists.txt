cmake_minimum_required(VERSION 3.25)
project(own-compressor LANGUAGES CXX)

find_package(gradwire REQUIRED)
gradwire_add_plugin(int8 int8.cpp)
