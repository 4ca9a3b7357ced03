target_sources(ackline-command-objects PRIVATE
               bench.c chart.c messages.c plot.c queue.c recorder.c report.c run.c sink.c sweep.c)
target_link_libraries(ackline-command-objects PUBLIC m)

if(TARGET ackline::rabbitmq)
  target_sources(ackline-command-objects PRIVATE amqp_admin.c)
  target_compile_definitions(ackline-command-objects PRIVATE ACKLINE_WITH_RABBITMQ)
  target_link_libraries(ackline-command-objects PUBLIC PkgConfig::ackline_rabbitmq_needs)
endif()
