// A Glocal sensor on an Arduino Nano 33 IoT: a sensor line for each sample of its LSM6DS3, at 104 Hz.
// docs/live-sensors.md describes the lines.

#define SENSOR "ankle"

// 1 sends over Bluetooth, and needs the ArduinoBLE library. 0 sends over USB.
#ifndef OVER_BLUETOOTH
#define OVER_BLUETOOTH 1
#endif

#include <Wire.h>

const int LINE_BYTES = 64;

#if OVER_BLUETOOTH
#include <ArduinoBLE.h>

// A notification is cut short if the link's MTU is under this plus 3. BlueZ asks for more.
const int PACKET_BYTES = 180;

BLEService uart("6E400001-B5A3-F393-E0A9-E50E24DCCA9E");
BLECharacteristic transmit("6E400003-B5A3-F393-E0A9-E50E24DCCA9E", BLENotify, PACKET_BYTES);

void openLink() {
  while (!BLE.begin()) delay(1000);
  BLE.setLocalName("Glocal");
  BLE.setAdvertisedService(uart);
  uart.addCharacteristic(transmit);
  BLE.addService(uart);
  BLE.advertise();
}

// A few lines share a notification, which spares both radios.
void sendLine(const char *line, int length) {
  static uint8_t packet[PACKET_BYTES];
  static int used = 0;
  memcpy(packet + used, line, length);
  used += length;
  if (used + LINE_BYTES > PACKET_BYTES) {
    if (transmit.subscribed()) transmit.writeValue(packet, used);
    used = 0;
  }
  BLE.poll();
}
#else
void openLink() { Serial.begin(115200); }
void sendLine(const char *line, int length) { Serial.write((const uint8_t *)line, length); }
#endif

// The registers are read here, because the Arduino_LSM6DS3 library reports success when I2C fails.
const uint8_t CHIP = 0x6A, CTRL1_XL = 0x10, CTRL3_C = 0x12, STATUS_REG = 0x1E, OUTX_L_XL = 0x28;
const uint32_t PERIOD_US = 9615;

void writeRegister(uint8_t address, uint8_t value) {
  Wire.beginTransmission(CHIP);
  Wire.write(address);
  Wire.write(value);
  Wire.endTransmission();
}

bool readRegisters(uint8_t address, uint8_t *values, uint8_t count) {
  Wire.beginTransmission(CHIP);
  Wire.write(address);
  if (Wire.endTransmission(false) != 0 || Wire.requestFrom(CHIP, count) != count) return false;
  for (uint8_t at = 0; at < count; at++) values[at] = Wire.read();
  return true;
}

void startMeasuring() {
  writeRegister(CTRL3_C, 0x44);   // the two bytes of a value come from one sample
  writeRegister(CTRL1_XL, 0x4C);  // 104 Hz, up to 8 g
}

bool readSample(int *mg) {
  uint8_t status, raw[6];
  if (!readRegisters(STATUS_REG, &status, 1) || !(status & 1) || !readRegisters(OUTX_L_XL, raw, 6)) return false;
  for (int axis = 0; axis < 3; axis++) mg[axis] = (int16_t)(raw[2 * axis] | (uint16_t)raw[2 * axis + 1] << 8) * 244L / 1000;
  return true;
}

// With no sample, the fields are empty, and the gateway names the sensor as failed.
void sendSample(uint32_t time_us, const int *mg) {
  char line[LINE_BYTES];
  int length = sprintf(line, "G2,%lu," SENSOR ",", (unsigned long)time_us);
  length += mg ? sprintf(line + length, "%d,%d,%d,", mg[0], mg[1], mg[2]) : sprintf(line + length, ",,,");
  uint32_t crc = 0xFFFFFFFF;
  for (int at = 0; at < length; at++)
    for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ ((crc ^ (line[at] >> bit)) & 1 ? 0xEDB88320 : 0);
  length += sprintf(line + length, "*%lX\n", (unsigned long)~crc);
  sendLine(line, length);
}

void setup() {
  Wire.begin();
  startMeasuring();
  openLink();
}

void loop() {
  static uint32_t sent_us = micros();
  static uint32_t missed = 0;
  int mg[3];
  if (readSample(mg)) {
    missed = 0;
    sendSample(sent_us = micros(), mg);
  } else if ((uint32_t)micros() - sent_us >= (missed ? PERIOD_US : 3 * PERIOD_US)) {
    if (missed++ % 100 == 0) startMeasuring();  // a chip that has lost power comes back switched off
    sendSample(sent_us = micros(), NULL);
  }
}
