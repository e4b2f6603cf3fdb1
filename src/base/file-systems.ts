/** The numbers by which `statfs` names file systems on Linux. */
export const FILE_SYSTEM = {
  ext4: 0xef53,
  xfs: 0x58465342,
  btrfs: 0x9123683e,
  tmpfs: 0x01021994,
  overlay: 0x794c7630,
  nfs: 0x6969,
  lustre: 0x0bd00bd0,
  gpfs: 0x47504653,
  weka: 0x18031977,
  beegfs: 0x19830326,
} as const;
