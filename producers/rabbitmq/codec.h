/*
 * rabbitmq-c, of which only the URL parser and the frame codec are used. Its calls that touch a
 * socket can block without a deadline, and write each message with system calls of its own.
 */
#ifndef AKL_RABBITMQ_CODEC_H
#define AKL_RABBITMQ_CODEC_H

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/framing.h>
#else
#include <amqp.h>
#include <amqp_framing.h>
#endif

#define AKL_AMQP_CHANNEL 1 /* the only one that is opened */
#define AKL_AMQP_FRAME_MAX 131072
#define AKL_AMQP_FRAME_OVERHEAD 8 /* type, channel and size; the end marker */
#define AKL_AMQP_SHORT_STRING_MAX 255

#endif
