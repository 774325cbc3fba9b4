/* Stands in for a USB camera's kernel driver, so that OpenCV's real V4L2 code runs in the tests.
 *
 * With this library in LD_PRELOAD, /dev/video77 is a camera that gives 30 frames a second, whatever
 * rate it is asked for. The folder FAKE_V4L2 has a subfolder for each format that it offers, named
 * by its FOURCC. That holds one file for each frame, named 0, 1, 2..., which are played in a loop.
 * FAKE_V4L2_SIZE is its only size, such as 640x480.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
enum { BUFFERS = 4, BUFFER_BYTES = 1 << 20, FRAME_NS = 1000000000 / 30 };

static int device = -1; /* a timer, which select() finds readable when a frame is due */
static uint32_t format, frame_number, queue[BUFFERS], queued;
static void *buffers[BUFFERS];

static int fail(int cause) {
    errno = cause;
    return -1;
}

static int open_frame(uint32_t fourcc, uint32_t number) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%.4s/%u", getenv("FAKE_V4L2"), (char *)&fourcc, number);
    return openat(AT_FDCWD, path, O_RDONLY);
}

/* As in the kernel, asking for a format that the camera lacks is no error: it keeps another. */
static int set_format(struct v4l2_pix_format *asked) {
    int frame = open_frame(asked->pixelformat, 0);
    if (frame >= 0) {
        format = asked->pixelformat;
        close(frame);
    }
    asked->pixelformat = format;
    sscanf(getenv("FAKE_V4L2_SIZE"), "%ux%u", &asked->width, &asked->height);
    return 0;
}

static int next_frame(struct v4l2_buffer *buffer) {
    uint64_t ticks;
    if (read(device, &ticks, sizeof ticks) < 0) return -1; /* EAGAIN: none is due yet */
    if (!queued) return fail(EINVAL);
    int frame = open_frame(format, frame_number++);
    if (frame < 0) frame = open_frame(format, (frame_number = 1) - 1);
    if (frame < 0) return fail(ENODEV); /* Deleting the folder unplugs the camera. */
    buffer->index = queue[0];
    memmove(queue, queue + 1, --queued * sizeof *queue);
    buffer->length = BUFFER_BYTES;
    buffer->bytesused = read(frame, buffers[buffer->index], BUFFER_BYTES);
    return close(frame);
}

static int set_frame_period(long period_ns) {
    struct itimerspec timer = {{0, period_ns}, {0, period_ns}};
    return timerfd_settime(device, 0, &timer, NULL);
}

int ioctl(int descriptor, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (descriptor != device || _IOC_TYPE(request) != 'V')
        return REAL(ioctl)(descriptor, request, argument);
    struct v4l2_buffer *buffer = argument;
    switch ((uint32_t)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE;
        return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
        return set_format(&((struct v4l2_format *)argument)->fmt.pix);
    case VIDIOC_G_PARM:
    case VIDIOC_S_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, 30};
        return 0;
    case VIDIOC_REQBUFS:
        queued = 0;
        return ((struct v4l2_requestbuffers *)argument)->count > BUFFERS ? fail(ENOMEM) : 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BUFFER_BYTES;
        buffer->m.offset = buffer->index * BUFFER_BYTES;
        return 0;
    case VIDIOC_QBUF:
        if (queued == BUFFERS) return fail(EINVAL);
        queue[queued++] = buffer->index;
        return 0;
    case VIDIOC_DQBUF:
        return next_frame(buffer);
    case VIDIOC_STREAMON:
        frame_number = 0;
        return set_frame_period(FRAME_NS);
    case VIDIOC_STREAMOFF:
        return set_frame_period(0);
    default:
        return fail(ENOTTY);
    }
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    if (strcmp(path, "/dev/video77") != 0) return openat(AT_FDCWD, path, flags, mode);
    if (access(getenv("FAKE_V4L2"), F_OK) != 0) return -1;
    format = 0;
    return device = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
}

int close(int descriptor) {
    if (descriptor == device) device = -1;
    return REAL(close)(descriptor);
}

void *mmap(void *address, size_t length, int protection, int flags, int descriptor, off_t offset) {
    if (descriptor < 0 || descriptor != device)
        return REAL(mmap)(address, length, protection, flags, descriptor, offset);
    return buffers[offset / BUFFER_BYTES] =
               REAL(mmap)(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int open64(const char *, int, ...) __attribute__((alias("open")));
void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));
