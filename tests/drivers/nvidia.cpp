// CUDA's driver, NVML and HIP for four cards at Polaris's addresses. A mask is a list of numbers.
// Cards 0 and 2 are joined by NVLink, and so are 1 and 3.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr std::array addresses{"0000:07:00.0", "0000:46:00.0", "0000:85:00.0", "0000:C7:00.0"};
std::array<int, 4> cards{0, 1, 2, 3};
std::vector<int> visible;

int read_mask(const char* name) {
    const char* mask = std::getenv(name);
    std::istringstream entries(mask != nullptr ? mask : "0,1,2,3");
    visible.clear();
    for (std::string entry; std::getline(entries, entry, ',');) visible.push_back(std::stoi(entry));
    return visible.empty() ? 100 : 0;
}

int put(char* buffer, std::size_t room, const std::string& text) {
    return std::snprintf(buffer, room, "%s", text.c_str()) > 0 ? 0 : 1;
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) {
    return std::getenv("TEST_DRIVER_FAILS") != nullptr ? 999 : read_mask("CUDA_VISIBLE_DEVICES");
}

int cuDeviceGetCount(int* count) {
    *count = static_cast<int>(visible.size());
    return 0;
}

int cuDeviceGet(int* device, int ordinal) {
    *device = visible.at(ordinal);
    return 0;
}

int cuDeviceGetPCIBusId(char* buffer, int room, int device) { return put(buffer, room, addresses.at(device)); }

int cuDeviceGetUuid(unsigned char* uuid, int device) {
    std::memset(uuid, 0xa0 + device, 16);
    return 0;
}

int hipGetDeviceCount(int* count) { return read_mask("ROCR_VISIBLE_DEVICES") + cuDeviceGetCount(count); }
int hipDeviceGetPCIBusId(char* buffer, int room, int ordinal) {
    return put(buffer, room, addresses.at(visible.at(ordinal)));
}

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, int** device) {
    for (int& card : cards)
        if (strcasecmp(address, addresses.at(card)) == 0) *device = &card;
    return *device != nullptr ? 0 : 6;
}

int nvmlDeviceGetName(const int* card, char* buffer, unsigned room) {
    return put(buffer, room, "Test GPU " + std::to_string(*card));
}
int nvmlDeviceGetUUID(const int* card, char* buffer, unsigned room) {
    return put(buffer, room, "GPU-aaaa000" + std::to_string(*card));
}

int nvmlDeviceGetMemoryInfo(const int* card, unsigned long long* total) {
    *total = 1000 + *card;
    return 0;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(const int* card, unsigned link, char* info) {
    constexpr int address_offset = 36;
    return link < 2 ? put(info + address_offset, 32, std::string("0000") + addresses.at(*card ^ 2)) : 3;
}
}
