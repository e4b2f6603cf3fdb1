import { testFilters } from "./filter-suite.js";

testFilters();
