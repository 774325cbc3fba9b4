"""GStreamer's real RTSP server on loopback, for the system's Python: PORT VIDEO PASSWORD.

VIDEO is an .avi of JPEG frames, or an .mkv of H.264.
"""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

port, video, password = sys.argv[1:]
Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
jpeg = "avidemux ! jpegdec ! videoconvert ! video/x-raw,format=I420 ! jpegenc ! rtpjpegpay"
h264 = "matroskademux ! rtph264pay config-interval=-1"
payload = h264 if video.endswith(".mkv") else jpeg
factory.set_launch(f"( filesrc location={video} ! {payload} name=pay0 )")
permissions = GstRtspServer.RTSPPermissions()
for permission in ("media.factory.access", "media.factory.construct"):
    permissions.add_permission_for_role("viewer", permission, True)
factory.set_permissions(permissions)
token = GstRtspServer.RTSPToken()
token.set_string("media.factory.role", "viewer")
auth = GstRtspServer.RTSPAuth()
auth.add_basic(GstRtspServer.RTSPAuth.make_basic("cabin", password), token)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.set_auth(auth)
server.get_mount_points().add_factory("/cabin", factory)
server.attach(None)
print("ready", flush=True)
GLib.MainLoop().run()
