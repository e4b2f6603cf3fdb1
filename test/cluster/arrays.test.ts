import { allMpis, noMpi, testScenarios } from "./jobs.js";

testScenarios("arrays", noMpi, 1);
for (const mpi of allMpis) testScenarios("arrays", mpi, 3);
