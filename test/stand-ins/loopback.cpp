// Preloaded, it turns a bind to every interface into one to loopback. The launchers of Open MPI and
// MPICH listen on every interface whatever their settings say.
#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>

extern "C" int bind(int socket, const sockaddr* address, socklen_t length) noexcept {
  static auto real = reinterpret_cast<decltype(&bind)>(dlsym(RTLD_NEXT, "bind"));
  if (address->sa_family == AF_INET) {
    sockaddr_in own = *reinterpret_cast<const sockaddr_in*>(address);
    if (own.sin_addr.s_addr == htonl(INADDR_ANY)) own.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return real(socket, reinterpret_cast<sockaddr*>(&own), sizeof own);
  }
  if (address->sa_family == AF_INET6) {
    sockaddr_in6 own = *reinterpret_cast<const sockaddr_in6*>(address);
    if (IN6_IS_ADDR_UNSPECIFIED(&own.sin6_addr)) own.sin6_addr = in6addr_loopback;
    return real(socket, reinterpret_cast<sockaddr*>(&own), sizeof own);
  }
  return real(socket, address, length);
}
